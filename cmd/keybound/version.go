package main

type versionCmd struct{}
