package main

func olderHandlers() map[uintptr]handler { return nil }
