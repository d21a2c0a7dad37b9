apiVersion: v2
name: pennant-hub
description: A Pennant hub, in one pod or on a three-node NATS cluster
version: 0.2.0
appVersion: v0.2.0
