//go:build !unix

package main

func hasOtherNames(string) bool { return false }
