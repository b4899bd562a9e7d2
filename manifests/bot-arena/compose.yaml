services:
  sandlot:
    image: sandlot:latest
    # Where the engine can run the sandlot binary at hand, `sandlot build` packs that
    # and needs no registry. Anywhere else it builds from source, as below.
    x-sandlot-from-binary: true
    build:
      context: ../..
