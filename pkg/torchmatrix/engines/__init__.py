"""Where a combination is built and tested: Docker, Podman or this machine, behind one protocol."""
