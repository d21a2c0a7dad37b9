package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/cli/manifests"
)

// fileFlags are the flags that say which objects a command is about.
type fileFlags struct {
	paths             []string
	recursive         bool
	kustomize, bundle string
	prune             bool
	applySet          string
}

func addFileFlags(cmd *cobra.Command) *fileFlags {
	f, flags := new(fileFlags), cmd.Flags()
	flags.StringSliceVarP(&f.paths, "filename", "f", nil, "a `FILE` or folder of manifests, or - for standard input")
	flags.BoolVarP(&f.recursive, "recursive", "R", false, "read the folders inside a folder too, as --bundle always does")
	flags.StringVarP(&f.kustomize, "kustomize", "k", "", "a `DIR` with a kustomization, in place of -f")
	flags.StringVar(&f.bundle, "bundle", "", "make the files the ClusterBundle `NAME`, or the Bundle NAMESPACE/NAME")
	cmd.MarkFlagsOneRequired("filename", "kustomize")
	cmd.MarkFlagsMutuallyExclusive("filename", "kustomize")
	cmd.MarkFlagsMutuallyExclusive("recursive", "kustomize")
	return f
}

func (f *fileFlags) addPruning(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.prune, "prune", false, "delete the hub's objects that have left the set that --applyset names")
	cmd.Flags().StringVar(&f.applySet, "applyset", "", "the `NAME` of the Secret that tracks the set, or configmaps/NAME")
	cmd.MarkFlagsRequiredTogether("prune", "applyset")
}

// words returns the flags as they would be typed.
func (f *fileFlags) words() (words []string) {
	for _, flag := range [][2]string{{"-f", strings.Join(f.paths, ",")}, {"-k", f.kustomize}, {"--bundle", f.bundle}, {"--applyset", f.applySet}} {
		if flag[1] != "" {
			words = append(words, flag[0], shellWord(flag[1]))
		}
	}
	if f.prune {
		words = append(words, "--prune")
	}
	if f.recursive {
		words = append(words, "-R")
	}
	return words
}

// input is the objects of a request.
type input struct {
	set, pruned manifests.Set
	// namespace is for the objects that name none.
	namespace string
}

func (in input) apply() events.Apply {
	return events.Apply{Objects: in.set.JSON(), Prune: in.pruned.JSON(), Namespace: in.namespace}
}

// explain returns the hub's refusals, each with its origin.
func (in input) explain(answer *events.Answer) error {
	if len(in.pruned) > 0 && len(answer.Results) == len(in.set) {
		return errors.New("the hub is too old to prune; upgrade it")
	}
	return slices.Concat(in.set, in.pruned).Explain(answer)
}

// read returns what the flags ask to apply or, with deleting, to delete.
func (f *fileFlags) read(ctx context.Context, app *App, deleting bool) (in input, err error) {
	if in.set, err = f.readFiles(app); err != nil {
		return in, err
	}
	// Config says better than the loader what is wrong with a kubeconfig.
	if _, err := app.Config(); err != nil {
		return in, err
	}
	if in.namespace, _, err = app.Loader().Namespace(); err != nil {
		return in, err
	}
	if f.bundle != "" {
		if err := in.bundle(f.bundle); err != nil {
			return in, err
		}
	}
	if f.prune != (f.applySet != "") || f.prune && deleting {
		return in, errors.New("--prune needs --applyset NAME, and is only for applying")
	}
	if f.prune {
		set, err := app.newApplySet(f.applySet, in.namespace)
		if err != nil {
			return in, err
		}
		if in.set, in.pruned, err = set.members(ctx, in.set); err != nil {
			return in, err
		}
	}
	if f.bundle != "" && !deleting {
		err = in.addNamespaces(ctx, app)
	}
	return in, err
}

func (f *fileFlags) readFiles(app *App) (set manifests.Set, err error) {
	for _, path := range f.paths {
		if _, err := os.Stat(filepath.Join(path, "Chart.yaml")); err == nil {
			return nil, fmt.Errorf("%s is a chart; name it in a bundle's spec.source, or pipe helm template into -f -", path)
		}
	}
	if f.kustomize != "" {
		set, err = manifests.Kustomize(f.kustomize)
	} else {
		// A bundle prunes what it lacks, so it must not lose a folder for want of a flag.
		set, err = manifests.Read(f.paths, f.recursive || f.bundle != "", app.In)
	}
	for _, o := range set {
		if f.bundle == "" && app.Namespace != "" && o.Namespace != "" && o.Namespace != app.Namespace {
			return nil, fmt.Errorf("%s: its namespace is %q, not the %q that -n gives", o.Origin, o.Namespace, app.Namespace)
		}
	}
	return set, err
}

// bundle puts the manifests into a bundle.
func (in *input) bundle(name string) (err error) {
	id := events.PlacementID(name) // Bundles are named as placements are.
	key, namespace := events.BundleKey(id.Namespace(), id.Name()), in.namespace
	if id != events.NewPlacementID(id.Namespace(), id.Name()) || id.Name() == "" {
		return fmt.Errorf("--bundle takes NAME or NAMESPACE/NAME, not %q", name)
	}
	if id.Namespace() != "" {
		in.namespace = id.Namespace()
	}
	if id.Namespace() != "" || namespace == metav1.NamespaceDefault {
		namespace = ""
	}
	in.set, err = in.set.Bundled(key, namespace)
	return err
}

// addNamespaces adds each Namespace that the hub's own objects need and the hub
// lacks, since one among the files has gone into the bundle.
func (in *input) addNamespaces(ctx context.Context, app *App) error {
	client, err := app.Dynamic()
	if err != nil {
		return err
	}
	var names []string
	for _, o := range in.set {
		names = append(names, cmp.Or(o.Namespace, in.namespace))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		_, err := client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			if err := in.set.Add("--bundle", events.BareNamespace(name)); err != nil {
				return err
			}
		}
	}
	return nil
}
