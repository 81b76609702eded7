#!/usr/bin/env python
"""The `veridial` command, run from a checkout."""

import os
from pathlib import Path

from annotation.site.cli import main

if __name__ == "__main__":
    # Workers and jobs are new processes, which must find this checkout even if it is not installed.
    search_path = [str(Path(__file__).resolve().parent), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
    main()
