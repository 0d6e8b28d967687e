# From the repository's root: docker build --file deploy/Dockerfile --tag liftstream .

FROM python:3.11-slim-bookworm AS base
# Numba loads a kernel only for the processor that it was compiled for, so name one that every
# machine has. x86-64-v3 adds AVX2, and crashes on a processor without it.
ARG CPU=generic
ENV NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES="" PATH=/opt/liftstream/bin:$PATH

FROM base AS build
# ".[registry]" reads Avro, Protobuf and JSON Schema. Add your plugins' packages here too.
ARG PACKAGES=".[registry]"
WORKDIR /usr/src/liftstream
COPY . .
RUN python -m venv /opt/liftstream \
    && /opt/liftstream/bin/pip install --no-cache-dir --constraint constraints.txt $PACKAGES \
    && /opt/liftstream/bin/liftstream compile

FROM base
RUN groupadd --gid 10001 liftstream \
    && useradd --uid 10001 --gid 10001 --no-create-home --shell /usr/sbin/nologin liftstream \
    && install --directory --owner 10001 --group 10001 /var/lib/liftstream
COPY --from=build /opt/liftstream /opt/liftstream
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/liftstream
VOLUME /var/lib/liftstream
EXPOSE 8080
ENTRYPOINT ["liftstream"]
CMD ["run", "/etc/liftstream/liftstream.toml"]
