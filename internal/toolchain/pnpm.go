package toolchain

import "context"

func (o Options) pnpm(context.Context) (Setup, error) {
	return Setup{Programs: []string{"pnpm"}}, nil
}
