// Package addons installs, upgrades and removes third-party software on one
// cluster directly and on others through Pennant, and compares the clusters
// after each step. CONTRIBUTING.md describes the folder that it takes.
package addons
