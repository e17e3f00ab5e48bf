from merge_pipeline.cli import main

main()
