# Build from the repository's root: docker build -f docker/Dockerfile -t htpsim .
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
COPY . /src
WORKDIR /src
# With a folder docker/wheels, everything comes from there and the build needs no network.
RUN if [ -d docker/wheels ]; then export PIP_NO_INDEX=1 PIP_FIND_LINKS=/src/docker/wheels; fi \
    && python3 -m venv /opt/htpsim \
    && /opt/htpsim/bin/pip install --quiet --no-cache-dir --constraint constraints.txt . \
    && /opt/htpsim/bin/pip uninstall --quiet --yes pip setuptools

FROM ${BASE} AS server
# A new volume on /run/htpsim takes its owner from this folder.
RUN useradd --uid 10001 --user-group --create-home htpsim \
    && install -d -o htpsim -g htpsim /run/htpsim
COPY --from=build /opt/htpsim /opt/htpsim
COPY --chown=10001:10001 docker/examples /opt/examples
USER 10001:10001
ENV PATH=/opt/htpsim/bin:$PATH PYTHONUNBUFFERED=1 HTPSIM_HOST=0.0.0.0 HTPSIM_PORT=8750
EXPOSE 8750
HEALTHCHECK --interval=2s --timeout=5s --start-period=30s CMD ["python", "-c", "\
import http.client, os; \
server = http.client.HTTPConnection('127.0.0.1', int(os.environ['HTPSIM_PORT'])); \
server.request('GET', '/healthz'); \
raise SystemExit(server.getresponse().status != 200)"]
CMD ["htpsim", "serve"]

# The next two stages are built only for `--target with-skel`. Code never travels to a server over
# the network, so a skel goes into its image. The compiler stays behind in a stage of its own.
FROM build AS skel
RUN if [ -d docker/wheels ]; then export PIP_NO_INDEX=1 PIP_FIND_LINKS=/src/docker/wheels; fi \
    && /opt/htpsim/bin/python -m ensurepip \
    && /opt/htpsim/bin/python -m pip install --quiet --no-cache-dir --constraint constraints.txt '.[dsp]'
WORKDIR /src/clients/examples/dsp
RUN /opt/htpsim/bin/htpsim idl qadd.idl \
    && /opt/htpsim/bin/htpsim cc -mv73 -mhvx -g -O2 -shared qadd.c qadd_skel.c -o /libqadd_skel.so

FROM server AS with-skel
COPY --from=skel /libqadd_skel.so /opt/examples/
CMD ["htpsim", "serve", "--kernels", "/opt/examples/libqadd_skel.so"]

FROM server
