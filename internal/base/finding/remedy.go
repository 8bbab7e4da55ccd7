package finding

import "errors"

// A Remedy is a next step in two parts, for a display that sets the command apart.
type Remedy struct {
	// Advice leads up to Command, which can be pasted into a shell. Command may be empty.
	Advice, Command string
}

// String joins the parts into the text of Finding.Next.
func (r Remedy) String() string {
	if r.Command == "" {
		return r.Advice
	}
	return r.Advice + ": " + r.Command
}

type remedied struct {
	Finding
	remedy Remedy
}

func (r remedied) Unwrap() error { return r.Finding }

// WithRemedy returns a finding whose next step RemedyOf can give back in its two parts.
func WithRemedy(code, problem string, r Remedy) error {
	return remedied{Finding{Code: code, Problem: problem, Next: r.String()}, r}
}

// RemedyOf returns the next step of f, which is one of the findings in err. It has a
// Command only if f is the first finding in err that WithRemedy made.
func RemedyOf(f Finding, err error) Remedy {
	if r, ok := errors.AsType[remedied](err); ok && r.Finding == f {
		return r.remedy
	}
	return Remedy{Advice: f.Next}
}
