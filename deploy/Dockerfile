# The image of the hub and of the agent. `make image` builds it. Its context is
# a folder with the two static programs and an empty folder named empty.
FROM scratch
COPY pennant pennant-agent /
# A new volume takes its owner from the folder that it covers.
COPY --chown=65532:65532 empty /data
COPY --chown=65532:65532 empty /keys
COPY --chown=65532:65532 empty /nats
COPY --chown=65532:65532 empty /archive
USER 65532:65532
ENTRYPOINT ["/pennant"]
