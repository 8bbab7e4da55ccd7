//go:build integration

package main

import "testing"

func TestScriptsIntegration(t *testing.T) { runScripts(t, false) }
