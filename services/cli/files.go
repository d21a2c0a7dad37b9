package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/cli/manifests"
)

// fileFlags are -f and -R.
type fileFlags struct {
	paths     []string
	recursive bool
}

func addFileFlags(cmd *cobra.Command) *fileFlags {
	f := new(fileFlags)
	cmd.Flags().StringSliceVarP(&f.paths, "filename", "f", nil, "a `FILE` or folder of manifests, or - for standard input")
	cmd.Flags().BoolVarP(&f.recursive, "recursive", "R", false, "read the folders inside a folder too")
	cobra.CheckErr(cmd.MarkFlagRequired("filename"))
	return f
}

// read returns the manifests, and the namespace for those that name none.
func (f *fileFlags) read(app *App) (set manifests.Set, namespace string, err error) {
	if set, err = manifests.Read(f.paths, f.recursive, app.In); err != nil {
		return nil, "", err
	}
	for _, o := range set {
		if app.Namespace != "" && o.Namespace != "" && o.Namespace != app.Namespace {
			return nil, "", fmt.Errorf("%s: its namespace is %q, not the %q that -n gives", o.Origin, o.Namespace, app.Namespace)
		}
	}
	// Config says better than the loader what is wrong with a kubeconfig.
	if _, err := app.Config(); err != nil {
		return nil, "", err
	}
	namespace, _, err = app.Loader().Namespace()
	return set, namespace, err
}
