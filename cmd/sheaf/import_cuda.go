package main

import _ "github.com/sheaf/sheaf/cuda"
