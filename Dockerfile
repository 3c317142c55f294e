FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/keybound ./cmd/keybound \
    && mkdir /out/state

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/keybound /usr/local/bin/keybound
COPY --from=build --chown=65532:65532 /out/state /var/lib/keybound
USER 65532:65532
# The health check needs the admin port, which stays inside the container unless you move it.
ENV PATH=/usr/local/bin KEYBOUND_LISTEN=:6380 KEYBOUND_ADMIN=127.0.0.1:9380
EXPOSE 6380
HEALTHCHECK --interval=5s --timeout=4s --start-period=5s CMD ["keybound", "health"]
ENTRYPOINT ["keybound"]
CMD ["serve"]
