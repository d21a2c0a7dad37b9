package scheduler

import "testing"

func TestAMissingKindComesWithAdvice(t *testing.T) {
	for reason, advice := range map[string]string{
		notServed + "example.com/v1 Widget": " (select the kind's CRD too, or use a version that the cluster serves)",
		notServed + "batch/v1beta1 CronJob": " (write the object at a version that the cluster serves)",
		"label env is not prod":             "",
	} {
		if got := Advised(reason); got != reason+advice {
			t.Errorf("got %s", got)
		}
	}
}
