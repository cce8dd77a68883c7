# Adds the command to a released image, for parent.yaml:
#   docker build --build-arg IMAGE=manager:1.2.3 --tag manager-with-leakguard .
ARG IMAGE
FROM $IMAGE
COPY --from=leakguard /leakguard /leakguard
