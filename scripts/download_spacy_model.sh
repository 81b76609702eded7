#!/bin/sh
# Install spaCy's English model, which is not on PyPI, into the virtual environment given as the first argument.
set -eu
python="$1/bin/python"
log_file="$1/spacy-model.log"
model=en_core_web_sm

# Copy the same files from conda-forge's package, for networks that reach only package registries.
install_from_conda_forge() {
  temporary_directory=$(mktemp -d)
  trap 'rm -rf "$temporary_directory"' EXIT
  site_packages=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  micromamba create --quiet --yes --no-deps --prefix "$temporary_directory/prefix" --channel conda-forge \
    "spacy-model-$model=3.8"
  find "$temporary_directory/prefix" -type d -name "$model*" -prune -exec cp -R {} "$site_packages" \;
}

if ! "$python" -m spacy download "$model" >"$log_file" 2>&1; then
  echo "spacy download failed (see $log_file). Installing $model from conda-forge with micromamba."
  install_from_conda_forge
fi
"$python" -c "import spacy; spacy.load('$model')"
