ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY packaging/packages/build.txt .
RUN apt-get update && xargs apt-get install -y --no-install-recommends make <build.txt
COPY . .
RUN make

FROM ${BASE}
COPY packaging/packages/runtime.txt /tmp/
RUN apt-get update && xargs apt-get install -y --no-install-recommends </tmp/runtime.txt \
    && rm -rf /var/lib/apt/lists/* /tmp/runtime.txt
COPY --from=build /src/build/bin/ /usr/local/bin/
EXPOSE 10460
ENTRYPOINT ["/usr/local/bin/topdownd"]
CMD ["--web.listen-address", ":10460"]
