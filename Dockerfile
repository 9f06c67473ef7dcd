ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /src
COPY deploy/requirements.txt deploy/requirements.txt
RUN python3 -m venv /opt/gapweight \
 && /opt/gapweight/bin/pip install --no-cache-dir --no-deps --only-binary :all: -r deploy/requirements.txt
COPY . .
RUN /opt/gapweight/bin/pip install --no-cache-dir --no-deps --no-build-isolation . \
 && /opt/gapweight/bin/pip check \
 && install -m 755 deploy/entrypoint.sh /opt/gapweight/bin/entrypoint
RUN /opt/gapweight/bin/entrypoint /opt/gapweight/bin/python -c "import gapweight; gapweight.warm()" \
 && chmod -R a+rX /opt/gapweight/kernels

FROM ${BASE}
COPY --from=build /opt/gapweight /opt/gapweight
# Every container has a writable /dev/shm, so a read-only root needs no mount.
ENV PATH=/opt/gapweight/bin:$PATH GAPWEIGHT_HOST=0.0.0.0 TMPDIR=/dev/shm
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=300s \
  CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.getenv('GAPWEIGHT_PORT', 8000))); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["/opt/gapweight/bin/entrypoint"]
CMD ["gapweight", "serve"]
