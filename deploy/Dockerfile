# The build context holds a statically linked agent for each architecture, such as `arm64/proxywatch`.
# `cargo xtask image` prepares one.
FROM scratch
ARG TARGETARCH
COPY $TARGETARCH/proxywatch /proxywatch
# Kubernetes gives added capabilities to root only.
USER 0:0
EXPOSE 9873
ENTRYPOINT ["/proxywatch"]
CMD ["run", "--config", "/etc/proxywatch/config.yaml"]
