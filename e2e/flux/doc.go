// Package flux drives the hub with Flux's kustomize-controller.
//
// `make flux` builds the controller, from the module in controller/, and runs the test.
package flux
