# A static image of the command, for amd64 and arm64:
#   docker buildx build --platform linux/amd64,linux/arm64 --tag leakguard .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /leakguard ./cmd/leakguard

FROM scratch
COPY --from=build /leakguard /leakguard
USER 65532:65532
ENTRYPOINT ["/leakguard"]
