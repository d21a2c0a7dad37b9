package rig

import (
	"context"
	"os"
	"path/filepath"
)

// BackUpEtcd copies the data of the etcd that the rig's clusters share. restore
// puts the copy back as an operator would: with the given clusters' API servers
// stopped, and with etcd's revisions as they were.
func (r *Rig) BackUpEtcd(ctx context.Context, clusters ...*Cluster) (restore func() error, err error) {
	data, backup := filepath.Join(r.Dir, "etcd"), filepath.Join(r.Dir, "etcd-backup")
	err = r.withEtcdStopped(ctx, clusters, func() error { return os.CopyFS(backup, os.DirFS(data)) })
	return func() error {
		return r.withEtcdStopped(ctx, clusters, func() error {
			if err := os.RemoveAll(data); err != nil {
				return err
			}
			return os.Rename(backup, data)
		})
	}, err
}

func (r *Rig) withEtcdStopped(ctx context.Context, clusters []*Cluster, do func() error) (err error) {
	for _, c := range clusters {
		c.Server.Kill()
	}
	r.etcdProcess.Stop()
	if err := do(); err != nil {
		return err
	}
	if r.etcdProcess, err = r.etcdProcess.Again(); err != nil {
		return err
	}
	for _, c := range clusters {
		if err := c.Restart(ctx, ""); err != nil {
			return err
		}
	}
	return nil
}
