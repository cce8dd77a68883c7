# First: CGO_ENABLED=0 GOOS=linux go build -o bin/ .
FROM scratch
COPY bin/controller /controller
USER 65532:65532
ENTRYPOINT ["/controller"]
