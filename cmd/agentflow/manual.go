//go:build manual

package main

import (
	"log"
	"os"

	"agentflow/tools/manual"
)

// Built with this tag, the program only writes its man pages and completions:
//
//	go run -tags manual ./cmd/agentflow DIR
func init() {
	if len(os.Args) != 2 {
		log.Fatal("name the folder to write to")
	}
	if err := manual.Write(new(app).root(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}
