module github.com/pennant-fleet/pennant/e2e

go 1.26.0
