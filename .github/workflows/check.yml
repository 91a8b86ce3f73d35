name: check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - name: Free disk for torch and the stand-in images
        run: sudo rm -rf /usr/share/dotnet /usr/share/swift /usr/local/lib/android /usr/local/.ghcup /opt/hostedtoolcache
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          persist-credentials: false
      # .ci/run wants a new Debian machine, and starts Docker itself. Its layers cannot lie on the container's overlay.
      - run: >-
          docker run --rm --privileged --init --volume /var/lib/docker --volume /var/lib/containers
          --volume "$PWD:/checkout:ro" docker.io/library/debian:12
          sh -c 'cp -r /checkout /project && /project/.ci/run'
