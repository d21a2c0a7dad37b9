package pki

import "io/fs"

// ownLike has nothing to do, since a new file takes the permissions of its folder.
func ownLike(string, fs.FileInfo) error { return nil }
