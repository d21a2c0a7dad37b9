package main

import (
	"context"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

func startHub(ctx context.Context, r *rig.Rig, _ options) (*rig.Hub, error) { return r.Hub(ctx) }
