# From the repository's root: docker build -f deploy/Dockerfile -t fedsa .

# Any image with Rust, a C compiler and a static glibc from 2.34 on, which can look up host names by itself.
ARG BUILDER=rust:1.95-slim-bookworm

FROM ${BUILDER} AS build
# Variables for cargo, such as a lighter profile for a trial build.
ARG CARGO_SETTINGS=""
WORKDIR /source
COPY . .
# Naming the target keeps the flag from macros, which cannot be static.
RUN export ${CARGO_SETTINGS} RUSTFLAGS="-C target-feature=+crt-static" CARGO_PROFILE_RELEASE_STRIP=symbols \
    && cargo install --locked --path . --target "$(rustc --print host-tuple)" --root /install \
    && rm -rf target \
    && mkdir /empty

FROM scratch
COPY --from=build /install/bin/fedsa /usr/local/bin/fedsa
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/fedsa/
# A new volume that is mounted here gets this owner.
COPY --from=build --chown=65532:65532 /empty /data
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["/usr/local/bin/fedsa"]
CMD ["--help"]
