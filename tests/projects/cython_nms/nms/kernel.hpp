int block_size();
