# docs/install.md has the line that runs this image.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY packaging/packages/build.txt .
RUN apt-get update && xargs apt-get install -y --no-install-recommends dpkg-dev git <build.txt
COPY . .
RUN packaging/build build "$(dpkg --print-architecture)" && strip build/build/bin/*

FROM ${BASE}
COPY packaging/packages/runtime.txt /tmp/
RUN apt-get update && xargs apt-get install -y --no-install-recommends curl </tmp/runtime.txt \
    && apt-get clean && rm -rf /var/lib/apt/lists/* /tmp/runtime.txt
COPY --from=build /src/build/build/bin/ /usr/local/bin/
COPY LICENSE /usr/share/doc/topdownd/
# There is no USER, because runtimes give added capabilities to user 0 alone.
EXPOSE 10460
# The socket needs no certificate or password, whatever protects the port.
HEALTHCHECK --timeout=5s CMD ["curl", "--fail", "--silent", "--show-error", \
    "--unix-socket", "/run/topdownd/topdownd.sock", "http://localhost/-/ready"]
ENTRYPOINT ["/usr/local/bin/topdownd"]
CMD ["--web.listen-address", ":10460"]
