#!/bin/sh
# Install WordNet 3.0 for NLTK into the virtual environment given as the first argument.
set -eu
python="$1/bin/python"
log_file="$1/wordnet.log"
data_directory="$1/nltk_data"

# Unpack Debian's two WordNet packages (8 MB), for networks that reach only package registries.
# apt keeps its package lists in a temporary directory, so this does not need root.
install_from_debian() {
  temporary_directory=$(mktemp -d)
  trap 'rm -rf "$temporary_directory"' EXIT
  (
    cd "$temporary_directory"
    mkdir -p lists/partial
    printf 'Dir::State::Lists "%s/lists";\nDir::Cache "%s";\n' "$PWD" "$PWD" >apt.conf
    apt-get -qq --config-file apt.conf update
    apt-get -qq --config-file apt.conf download wordnet-base wordnet-sense-index
    for package in *.deb; do dpkg-deb --extract "$package" .; done
  ) >>"$log_file" 2>&1
  wordnet_directory="$data_directory/corpora/wordnet"
  mkdir -p "$wordnet_directory"
  cp "$temporary_directory"/usr/share/wordnet/* "$wordnet_directory"
  # Debian has the lexnames table only in its manual page. The third column is the syntactic category.
  gzip -dc "$temporary_directory/usr/share/man/man5/lexnames.5WN.gz" | awk '
    BEGIN { category["noun"] = 1; category["verb"] = 2; category["adj"] = 3; category["adv"] = 4 }
    /^[0-9][0-9]\t/ { split($2, name, "."); print $1 "\t" $2 "\t" category[name[1]] }
  ' >"$wordnet_directory/lexnames"
}

if ! "$python" -c 'import nltk, sys; nltk.download("wordnet", sys.argv[1], raise_on_error=True)' "$data_directory" \
  >"$log_file" 2>&1; then
  echo "NLTK's download failed (see $log_file). Unpacking WordNet from Debian's packages."
  install_from_debian
fi
"$python" -c 'from nltk.corpus import wordnet; assert wordnet.synsets("chat")'
