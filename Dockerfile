# Any Debian-like base with Python 3.11 or later and its venv module will do.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE}

ENV PATH=/opt/phistar/bin:$PATH \
    MPLCONFIGDIR=/data/matplotlib \
    NUMBA_CACHE_DIR=/var/cache/phistar \
    PHISTAR_DATA_DIR=/data \
    PHISTAR_HOST=0.0.0.0 \
    PHISTAR_PORT=8000 \
    TMPDIR=/data \
    XDG_CACHE_HOME=/data/cache

# /data is all that must be writable, and it is so for whichever user runs the image. One who
# cannot write to NUMBA_CACHE_DIR gets a copy of the compiled kernels under XDG_CACHE_HOME.
COPY . /tmp/source
RUN python3 -m venv /opt/phistar \
    && pip install --no-cache-dir --constraint /tmp/source/constraints.txt "/tmp/source[dask]" \
    && rm -r /tmp/source \
    && useradd --uid 10001 --user-group --create-home phistar \
    && install --directory --owner phistar --group phistar "$NUMBA_CACHE_DIR" \
    && install --directory --mode 1777 "$PHISTAR_DATA_DIR"

USER 10001:10001
WORKDIR /

# numba compiles for the building machine's CPU. On another kind, the server compiles again at its
# first start, which is why the user owns the cache. For one image that starts at once on many
# kinds, set these two at build time and at run time, say to "x86-64-v3" and "".
ARG NUMBA_CPU_NAME
ARG NUMBA_CPU_FEATURES
RUN phistar warmup

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=10s --start-period=10m \
    CMD ["python3", "-c", "import http.client, phistar.app.server.settings as s; c = http.client.HTTPConnection('127.0.0.1', s.read_settings().port); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["phistar", "serve"]
