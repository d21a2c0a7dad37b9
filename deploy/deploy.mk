# Images, archives and the long runs. The Makefile includes this file.

IMAGE ?= pennant:$(or $(VERSION),latest)
PLATFORMS ?= $(foreach os,linux darwin windows,$(os)/amd64 $(os)/arm64)
FAULTS ?= 200
STORAGE_FAULTS ?= 1000
SEED ?= 1

.PHONY: image dist check-dist check-install faults storage-faults addons rotation

image:
	rm -rf dist/image && mkdir -p dist/image/empty
	GOOS=linux VERSION='$(VERSION)' deploy/release.sh build dist/image
	docker build --file deploy/Dockerfile --tag $(IMAGE) dist/image

dist:
	VERSION='$(VERSION)' deploy/release.sh archives $(PLATFORMS)

# These two run the demo outside the checkout. The first needs `make dist`.
check-dist:
	deploy/release.sh check-archive

check-install:
	deploy/release.sh check-install

faults: build tools
	go test -count 1 -timeout 2h -v -run TestFleetSurvivesFaults ./e2e/faults -faults $(FAULTS) -seed $(SEED)

rotation: build tools
	go test -count 1 -timeout 30m -v ./e2e/keys -servers

# ADDONS is a folder of third-party software, as CONTRIBUTING.md describes. ONLY picks some of it by name.
addons: build tools
	go test -count 1 -timeout 4h -v -run '/($(ONLY))' ./e2e/addons -addons '$(abspath $(or $(ADDONS),e2e/addons/testdata))'

storage-faults:
	go test -count 1 -timeout 2h -v -run TestStorageFaults ./services/hub/damage -faults $(STORAGE_FAULTS) -seed $(SEED)
