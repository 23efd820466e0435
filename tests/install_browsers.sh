#!/usr/bin/env bash
# Debian's Chromium and Firefox. It never asks for a password.
set -euo pipefail

as_root=$([ "$(id -u)" = 0 ] || echo sudo --non-interactive)
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
    chromium firefox-esr fonts-liberation fonts-noto-cjk
