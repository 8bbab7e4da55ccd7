package toolchain

import "context"

func (o Options) uv(context.Context) (Setup, error) {
	return Setup{Programs: []string{"uv"}}, nil
}
