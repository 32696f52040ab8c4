// Everything that this header once declared, such as suppress_unused_warning, is built in.
