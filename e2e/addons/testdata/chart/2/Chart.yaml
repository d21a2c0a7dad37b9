apiVersion: v2
name: chart
version: 2.0.0
