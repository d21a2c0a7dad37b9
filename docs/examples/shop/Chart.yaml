apiVersion: v2
name: shop
description: An ordinary chart, which knows nothing of Pennant
version: 0.1.0
