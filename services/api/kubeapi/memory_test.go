package kubeapi_test

import (
	"testing"

	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/api/kubeapi/storagetest"
)

func TestMemoryConformance(t *testing.T) {
	storagetest.Run(t, func(*testing.T) kubeapi.Backend { return kubeapi.NewMemory() })
}
