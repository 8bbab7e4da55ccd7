package toolchain

import "context"

func (o Options) yarn(context.Context) (Setup, error) {
	return Setup{Programs: []string{"yarn"}}, nil
}
