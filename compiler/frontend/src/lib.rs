//! Internal to Alfven: from .ac text to the intermediate representation.
