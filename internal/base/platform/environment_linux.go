package platform

import (
	"os"
	"strconv"
)

// ReadEnvironment reads the environment of a process, to see whether it can.
func ReadEnvironment(pid int) error {
	_, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return err
}
