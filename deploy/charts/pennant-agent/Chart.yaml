apiVersion: v2
name: pennant-agent
description: The agent that keeps one member cluster as its Pennant hub says
version: 0.2.0
appVersion: v0.2.0
