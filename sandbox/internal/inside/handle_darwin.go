package inside

import (
	"errors"
	"os"
)

func openHandle(Handle) (*os.File, error) { return nil, errors.ErrUnsupported }
