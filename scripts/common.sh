# shellcheck shell=bash
# What the scripts share. Sourcing it changes to the repository's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")

# Installs those of these Debian packages that the machine lacks.
need_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# What it takes to build the plugin, and to run it on video files with no GPU.
need_gstreamer() {
  need_packages build-essential pkg-config libgstreamer1.0-dev libgstreamer-plugins-base1.0-dev \
    gstreamer1.0-{tools,plugins-base,plugins-good,plugins-bad,libav} ocl-icd-libopencl1 pocl-opencl-icd "$@"
}

# Installs these PyPI packages in an environment under target/, and puts that first on the PATH.
# It extends Debian's Python, which has the GStreamer bindings.
need_python() {
  need_packages python3-venv python3-gi gir1.2-gst-plugins-base-1.0
  [[ -x $target/python/bin/pip ]] || /usr/bin/python3 -m venv --system-site-packages "$target/python"
  PATH=$target/python/bin:$PATH
  pip install --quiet --disable-pip-version-check "$@"
}

# Builds the plugin as users get it, and has GStreamer find it.
use_release_plugin() {
  cargo build --release --locked --quiet
  mkdir -p "$target/plugin"
  cp --update --remove-destination "$target/release/libgstgpuvision.so" "$target/plugin/"
  export GST_PLUGIN_PATH=$target/plugin
}
