"""What people are told: monitoring, the pages, the plots and the closing lines."""
