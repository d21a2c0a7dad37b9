package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/upgrade"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

func init() { register(sequenceCommand) }

func sequenceCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "sequence", GroupID: groupChange, Short: "Set the order in which clusters are upgraded",
		Example: "  pennant sequence create main --stage-config stages.yaml\n  pennant sequence describe main",
	}
	cmd.AddCommand(sequenceCreate(app), sequenceUpdate(app), sequenceList(app), sequenceDescribe(app), sequenceDelete(app))
	return cmd
}

// sequenceFlags say what a sequence is to be.
type sequenceFlags struct{ stages, chain, displayName string }

func addSequenceFlags(cmd *cobra.Command) *sequenceFlags {
	f := new(sequenceFlags)
	cmd.Flags().StringVar(&f.stages, "stage-config", "", "a `FILE` of stages as GKE takes it, or - for standard input")
	cmd.Flags().StringVar(&f.chain, "chain", "", "a `FILE` of fleets that each name their upstream fleet, or -")
	cmd.Flags().StringVar(&f.displayName, "display-name", "", "a `TEXT` to show beside the name")
	cmd.MarkFlagsMutuallyExclusive("stage-config", "chain")
	return f
}

// read returns the stages of whichever file was named, or nil.
func (f *sequenceFlags) read(stdin io.Reader) ([]pennant.SequenceStage, error) {
	path, parse, file := f.stages, sequence.ReadStages, stdin
	if f.chain != "" {
		path, parse = f.chain, sequence.ReadChain
	}
	switch path {
	case "":
		return nil, nil
	case "-":
		path = "standard input"
	default:
		opened, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = opened.Close() }() // it is only read
		file = opened
	}
	stages, err := parse(file)
	if err == nil {
		for _, fault := range sequence.Check(&pennant.SequenceSpec{Stages: stages}) {
			err = errors.Join(err, errors.New(fault.Detail))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return stages, nil
}

func (a *App) sequences() (dynamic.ResourceInterface, error) {
	client, err := a.Dynamic()
	if err != nil {
		return nil, err
	}
	return client.Resource(schema.GroupVersionResource{Group: pennant.Group, Version: pennant.Version, Resource: "rolloutsequences"}), nil
}

// saveSequence creates a sequence or, if it has a resourceVersion, updates it.
func (a *App) saveSequence(ctx context.Context, client dynamic.ResourceInterface, seq *pennant.RolloutSequence) (err error) {
	seq.APIVersion, seq.Kind = pennant.Group+"/"+pennant.Version, pennant.KindRolloutSequence
	object := new(unstructured.Unstructured)
	if object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(seq); err != nil {
		return err
	}
	if seq.ResourceVersion != "" {
		_, err = client.Update(ctx, object, metav1.UpdateOptions{})
	} else if _, err = client.Create(ctx, object, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the sequence %s exists: change it with pennant sequence update", seq.Name)
	}
	return err
}

func sequenceCreate(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "create NAME --stage-config FILE", Args: cobra.ExactArgs(1), Short: "Create a sequence from a stage file or a chain of fleets",
		Example: "  pennant sequence create main --stage-config stages.yaml --display-name \"All clusters\"\n  pennant sequence create main --chain fleets.yaml",
	}
	flags := addSequenceFlags(cmd)
	cmd.MarkFlagsOneRequired("stage-config", "chain")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		stages, err := flags.read(app.In)
		if err != nil {
			return err
		}
		client, err := app.sequences()
		if err != nil {
			return err
		}
		seq := &pennant.RolloutSequence{ObjectMeta: metav1.ObjectMeta{Name: args[0]}, Spec: pennant.SequenceSpec{DisplayName: flags.displayName, Stages: stages}}
		if err = app.saveSequence(cmd.Context(), client, seq); err == nil {
			app.Printf("sequence %s created\n", seq.Name)
		}
		return err
	}
	return cmd
}

func sequenceUpdate(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "update NAME --stage-config FILE", Args: cobra.ExactArgs(1), ValidArgsFunction: app.completeSequences,
		Short: "Change a sequence's stages or display name",
		Long: `Change a sequence's stages or display name.

Changing which clusters the stages select cancels the sequence's active
upgrades. Changing only soak times does not.`,
		Example: "  pennant sequence update main --stage-config stages.yaml",
	}
	flags := addSequenceFlags(cmd)
	cmd.MarkFlagsOneRequired("stage-config", "chain", "display-name")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		stages, err := flags.read(app.In)
		if err != nil {
			return err
		}
		client, seq, err := app.loadSequence(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		layout := sequence.Layout(&seq.Spec)
		if cmd.Flags().Changed("display-name") {
			seq.Spec.DisplayName = flags.displayName
		}
		if stages != nil {
			if seq.Spec.Stages, err = sequence.Replace(seq.Spec.Stages, stages); err != nil {
				return err
			}
		}
		if err := app.saveSequence(cmd.Context(), client, seq); err != nil {
			return err
		}
		app.Printf("sequence %s updated\n", seq.Name)
		if layout != sequence.Layout(&seq.Spec) {
			app.printCancelled(seq)
		}
		return nil
	}
	return cmd
}

func (a *App) loadSequence(ctx context.Context, name string) (dynamic.ResourceInterface, *pennant.RolloutSequence, error) {
	// Unlike a plain read, the query suggests the nearest name.
	if _, err := askHub(ctx, a, upgrade.Sequences, upgrade.SequencesRequest{Name: name}); err != nil {
		return nil, nil, err
	}
	client, err := a.sequences()
	if err != nil {
		return nil, nil, err
	}
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, nil, err
	}
	seq := new(pennant.RolloutSequence)
	return client, seq, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, seq)
}

func (a *App) printCancelled(seq *pennant.RolloutSequence) {
	for _, name := range seq.Status.ActiveRollouts {
		a.Printf("upgrade %s cancelled\n", name)
	}
	if len(seq.Status.ActiveRollouts) > 0 {
		a.Progress("A cancelled version does not restart by itself: see pennant upgrade start.")
	}
}

func sequenceDelete(app *App) *cobra.Command {
	return &cobra.Command{
		Use: "delete NAME", Args: cobra.ExactArgs(1), ValidArgsFunction: app.completeSequences,
		Short: "Delete a sequence and cancel its active upgrades", Example: "  pennant sequence delete main",
		RunE: func(cmd *cobra.Command, args []string) error {
			client, seq, err := app.loadSequence(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if err = client.Delete(cmd.Context(), seq.Name, metav1.DeleteOptions{}); err == nil {
				app.Printf("sequence %s deleted\n", seq.Name)
				app.printCancelled(seq)
			}
			return err
		},
	}
}
