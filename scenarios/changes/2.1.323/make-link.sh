ln -s secret docs
