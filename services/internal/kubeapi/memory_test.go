package kubeapi_test

import (
	"testing"

	"github.com/pennant-fleet/pennant/services/internal/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/kubeapi/storagetest"
)

func TestMemoryConformance(t *testing.T) {
	storagetest.Run(t, func(*testing.T) kubeapi.Backend { return kubeapi.NewMemory() })
}
