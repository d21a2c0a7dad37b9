// Package helm reads the records that Helm keeps of its releases, and turns a release's hooks into envelopes.
package helm

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/pennant-fleet/pennant/events"
)

// maxRecord bounds a record once it is unpacked.
const maxRecord = 64 << 20

// The statuses of a release that matter here.
const (
	Deployed     = "deployed"
	Uninstalling = "uninstalling"
	Uninstalled  = "uninstalled"
)

// Release is the part of Helm's record that the hub reads.
type Release struct {
	Name    string `json:"name"`
	Version int    `json:"version"`
	Info    struct {
		Status      string `json:"status"`
		Description string `json:"description"`
	} `json:"info"`
	Hooks []struct {
		Path     string   `json:"path"`
		Manifest string   `json:"manifest"`
		Events   []string `json:"events"`
		LastRun  struct {
			Phase string `json:"phase"`
		} `json:"last_run"`
	} `json:"hooks"`
}

// IsRecord reports whether an object with that key and those labels is a record of Helm's.
func IsRecord(key events.Key, labels map[string]string) bool {
	kind := key.GroupKind()
	return (kind == "Secret" || kind == "ConfigMap") && labels["owner"] == "helm" && strings.HasPrefix(key.Name(), "sh.helm.release.v1.")
}

// Current reports whether a record of that status is the one that Helm is bringing about, or has brought about.
func Current(status string) bool { return status == Deployed || strings.HasPrefix(status, "pending-") }

// Read decodes the JSON of a record's Secret or ConfigMap.
func Read(doc []byte) (*Release, error) {
	var record struct {
		Kind string            `json:"kind"`
		Data map[string]string `json:"data"`
	}
	if err := json.Unmarshal(doc, &record); err != nil {
		return nil, err
	}
	packed := base64.NewDecoder(base64.StdEncoding, strings.NewReader(record.Data["release"]))
	if record.Kind == "Secret" {
		packed = base64.NewDecoder(base64.StdEncoding, packed)
	}
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if _, err := text.ReadFrom(io.LimitReader(unpacked, maxRecord+1)); err != nil {
		return nil, err
	}
	if text.Len() > maxRecord {
		return nil, fmt.Errorf("it unpacks to more than %d MiB", maxRecord>>20)
	}
	release := &Release{}
	return release, json.Unmarshal(text.Bytes(), release)
}
