package brief

import (
	"fmt"

	"agentflow/internal/task"
)

// howToStop returns the brief's last section: the reports that this worker may send.
func (in Input) howToStop() string {
	text := fmt.Sprintf("You have %s, and nobody can answer questions. ", in.Job.Deadline)
	switch role := in.Job.Role.Traits(); {
	case role.NeedsVerdict && len(in.Layout.Review.Items) > 1:
		return text + howToReview + "\n\nYou were given the work of several tasks, so add --about TASK to each finding."
	case role.NeedsVerdict:
		return text + howToReview
	case in.Task != nil && in.Task.Graph.Task.Link.Kind == task.Diagnosis:
		return text + howToDiagnose + lastStep
	case role.Plans:
		return text + howToPlan + lastStep
	}
	return text + howToPropose + lastStep
}

const lastStep = `

As your last step, run one of these in the shell; without it the work does not count as done.

    agentflow report done --summary TEXT --risks TEXT
    agentflow report blocked --reason TEXT --next TEXT`

const howToPropose = `If you come across work that lies outside this request, leave it, and propose it to a person:

    agentflow report task --title TEXT --description TEXT --acceptance TEXT`

const howToPlan = `Write no code. Propose each task of your plan by running this in the shell, and a person will decide on them:

    agentflow report task --key NAME --title TEXT --description TEXT --acceptance TEXT \
        --owns PATH --stage NAME --after KEY

A task's worker sees its text and nothing of this conversation, so make each one whole. --owns names a path that it may change. --after names what it waits for: the --key of a task that you proposed earlier, or the id of an existing one. Both can be repeated. --stage is code unless you set it; to have a task reviewed, propose another with --stage review that comes after it.`

const howToDiagnose = `Find the cause, and change nothing. If the work must change, call for one fix, which goes to its writer. The writer sees this text and nothing of your conversation:

    agentflow report task --title TEXT --description TEXT --acceptance TEXT

If the cause lies elsewhere, call for no fix, and say what a person should do in your summary.`

const howToReview = `Give your verdict by running these in the shell; nothing else that you write counts as one. Report each defect on its own, and then stop. A person decides what becomes of them:

    agentflow report finding --title TEXT --location FILE:LINE --reproduce TEXT

Only if you found none, approve. If you could not finish the review, say why:

    agentflow report approve --summary TEXT --risks TEXT
    agentflow report blocked --reason TEXT --next TEXT

What is worth doing, but is no defect of this work, can be proposed with either verdict:

    agentflow report task --title TEXT --description TEXT --acceptance TEXT`
