from annotation.site.cli import main

main()
