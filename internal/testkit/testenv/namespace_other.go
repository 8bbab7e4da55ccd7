//go:build !linux

package testenv

import "os/exec"

func startInNamespace(cmd *exec.Cmd) error { return cmd.Start() }

func finishNamespace() error { return nil }
